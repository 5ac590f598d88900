"""What every importer ends with."""

from pathlib import Path

from boxwright.core import __version__
from boxwright.core.model_folder import ModelFiles, ModelInfo
from boxwright.core.model_outputs import replace_model
from boxwright.core.specs import ModelSpec
from boxwright.networks.export import export_graph, export_weights
from boxwright.networks.network import Network


def unused_class(number: int) -> str:
    """The name for a gap in a model's class ids, such as COCO has."""
    return f"unused-{number}"


def save_import(
    network: Network,
    spec: ModelSpec,
    classes: tuple[str, ...],
    out: Path,
    source: str,
    architecture: str,
) -> None:
    provenance = {"boxwright": __version__, "source": source, "architecture": architecture}
    info = ModelInfo(classes=classes, provenance=provenance, spec=spec)
    replace_model(
        out, ModelFiles(info, export_weights(network.eval()), export_graph(network, spec))
    )
