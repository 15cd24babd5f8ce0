"""The LightGBM paper's published values."""

from greencast.papers.published import build_published_table

PAPER = "LightGBM"
TARGET = "temperature"

# Table 2.
DESCRIPTION = build_published_table(
    ["column"],
    ["count", "mean", "std", "min", "25%", "50%", "75%", "max"],
    [
        ("temperature", 24807, 16.63, 3.69, 9.3, 13.8, 16.1, 18.4, 30.1),
        ("humidity", 24807, 72.60, 14.05, 25, 64, 76, 84, 91),
        ("pressure", 24807, 981.26, 43.90, 392.5, 980, 985.9, 989.9, 1013.7),
        ("outside_temperature", 25241, 16.61, 4.32, 8.9, 13.4, 16, 18.7, 36.7),
        ("outside_humidity", 24837, 74.36, 16.35, 23, 64, 78, 88, 96),
        ("outside_pressure", 24837, 983.64, 22.99, 400.2, 979.9, 986.1, 990.4, 1082.5),
    ],
)
# Tables 3 (max, MAE, SD of the absolute error), 4 (MSE, R2) and 5 (low, high).
ESTIMATE_SCORES = build_published_table(
    ["model", "features"],
    ["max", "MAE", "SD", "MSE", "R2", "low", "high"],
    [
        ("LightGBM", "without", 3.0942, 0.5177, 0.5652, 0.5868, 0.9760, -0.5901, 1.6256),
        ("LightGBM", "with", 2.7378, 0.4491, 0.5259, 0.4776, 0.9805, -0.5816, 1.4799),
        ("BP", "without", 3.2832, 0.5852, 0.6146, 0.7193, 0.9706, -0.6194, 1.7898),
        ("BP", "with", 3.1263, 0.5617, 0.5640, 0.6329, 0.9742, -0.5436, 1.6672),
        ("SVM", "without", 3.0594, 0.5111, 0.5374, 0.5494, 0.9776, -0.5422, 1.5645),
        ("SVM", "with", 3.1045, 0.4917, 0.5476, 0.5409, 0.9779, -0.5815, 1.5650),
        ("linear", "without", 3.1440, 0.4988, 0.5414, 0.5413, 0.9779, -0.5624, 1.5601),
        ("linear", "with", 3.2217, 0.5030, 0.5732, 0.5808, 0.9763, -0.6204, 1.6266),
        ("RBF", "without", 3.2983, 0.5901, 0.6148, 0.7254, 0.9704, -0.6150, 1.7952),
        ("RBF", "with", 3.0887, 0.5749, 0.5867, 0.6739, 0.9725, -0.5750, 1.7249),
        ("MLP", "without", 3.3944, 0.5229, 0.6028, 0.6360, 0.9740, -0.6586, 1.7045),
        ("MLP", "with", 3.2793, 0.5141, 0.5583, 0.5753, 0.9765, -0.5801, 1.6085),
    ],
)
