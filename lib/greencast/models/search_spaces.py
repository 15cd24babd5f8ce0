"""Each model's default search space."""

from greencast.search.space import Categorical, Integer, Real, Space

# One space for the four networks, so that equal trial counts are equal chances.
# 48 units keep the weights within a microcontroller's flash memory.
NETWORK_SPACE: Space = {
    "epochs": Integer(5, 30),
    "batch_size": Integer(32, 192),
    "units": Integer(8, 48),
    "dense_units": Integer(5, 32),
    "learning_rate": Real(0.0005, 0.01, log=True),
}
SHRINKAGE_SPACE: Space = {"shrinkage": Real(0.1, 1.0)}  # A swarm-tuned LSTM searches the rest in `fit`.
NEURALFORECAST_SPACE: Space = {
    "max_steps": Integer(100, 1_000, log=True),
    "learning_rate": Real(0.0001, 0.005, log=True),
    "context_length": Categorical([24, 72, 168, 336]),
}
SEARCH_SPACES: dict[str, Space] = {
    **dict.fromkeys(["lstm", "gru", "tcn", "transformer"], NETWORK_SPACE),
    **dict.fromkeys(["pso-lstm", "ipso-lstm"], SHRINKAGE_SPACE),
    **dict.fromkeys(["nhits", "patchtst", "neuralforecast"], NEURALFORECAST_SPACE),
    "ridge": {"alpha": Real(0.001, 10_000, log=True)},
    "lightgbm": {
        "n_estimators": Integer(50, 400, log=True),
        "learning_rate": Real(0.01, 0.2, log=True),
        "num_leaves": Integer(4, 64, log=True),
        "min_child_samples": Integer(5, 100, log=True),
        "colsample_bytree": Real(0.3, 1.0),
    },
    "svm": {"C": Real(0.03, 30, log=True), "gamma": Real(0.001, 0.1, log=True), "epsilon": Real(0.01, 0.5, log=True)},
    "rbf": {"centres": Integer(10, 200, log=True), "width": Real(0.5, 8, log=True)},
    "mlp": {
        "hidden_layer_sizes": Categorical([(8,), (32,), (100,), (64, 32)]),
        "learning_rate_init": Real(0.0003, 0.01, log=True),
        "alpha": Real(0.001, 10, log=True),
    },
    "bp": {
        "hidden_layer_sizes": Categorical([(4,), (8,), (24,)]),
        "learning_rate_init": Real(0.003, 0.2, log=True),
        "alpha": Real(0.00001, 1, log=True),
    },
    "pretrained": {"tune": Categorical([False, True])},
    "chronos": {"context_length": Categorical([256, 512, 1024, 2048])},
}
