"""The manifests of saved formats 1 and 2. docs/saved-models.md describes them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from greencast.errors import InputError
from greencast.models import storage
from greencast.models.pretrained import inference
from greencast.models.pretrained.calibrated_network import CalibratedNetwork
from greencast.models.pretrained.hourly import TARGETS

if TYPE_CHECKING:
    from greencast.models.pretrained.format_1.ensemble import Format1Ensemble

_UNDESCRIBED_KEYS = {"kind", "format", "widths", "tuning", "scalers", "files"}


class SavedForecaster(NamedTuple):
    network: CalibratedNetwork
    description: dict[str, Any]
    format_1: Format1Ensemble | None = None

    def write(self, directory: Path, use_chronos: bool, replace: bool) -> None:
        if self.format_1:
            manifest = self.format_1.manifest | {"chronos": use_chronos}
        else:
            manifest = {"kind": storage.KIND, "format": 2, **self.description, "chronos": use_chronos}
            manifest["widths"] = dict(zip(TARGETS, self.network.interval_scales, strict=True))
            manifest["tuning"] = self.network.tuning
        storage.write_model(directory, manifest, self.format_1.parts if self.format_1 else {}, replace)

    @classmethod
    def restore(cls, manifest: storage.Manifest, parts: dict[str, bytes]) -> SavedForecaster:
        description = {key: value for key, value in manifest.items() if key not in _UNDESCRIBED_KEYS}
        if manifest["format"] > 2:
            raise InputError(
                f"This is a saved {manifest['method']} model, not a calibration of the pretrained network. Open it "
                "with greencast.load_model, or run: greencast predict FILE --model DIR --out FILE.csv"
            )
        if manifest["format"] == 1:
            from greencast.models.pretrained.format_1.ensemble import Format1Ensemble

            note = "This model is from greencast 0.1. Fit it again, which takes a second, for a more accurate forecast."
            return cls(CalibratedNetwork(), description | {"notes": [note]}, Format1Ensemble(manifest, parts))
        if manifest["network"] != inference.get_weights_digest():
            note = "The model was fitted for another version's network, so it now runs uncalibrated. Fit it again."
            return cls(CalibratedNetwork(), description | {"notes": [note]})
        interval_scales = tuple(manifest["widths"][target] for target in TARGETS)
        return cls(CalibratedNetwork(interval_scales, tuple(manifest["tuning"])), description)
