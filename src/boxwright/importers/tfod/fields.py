"""Reading a config's fields strictly: what is not supported is refused by name."""

from collections.abc import Collection

from boxwright.data.tensorflow.text import Message, T


def only(message: Message, name: str, supported: T, default: T | None = None) -> None:
    """Refuse any other value. `default` is the API's, if that is not the supported one."""
    value = message.get(name, supported if default is None else default)
    if value != supported:
        shown, wanted = (str(v).lower() if isinstance(v, bool) else v for v in (value, supported))
        raise message.error(f"{name}: {shown} is not supported, only {wanted}", name)


def among(message: Message, name: str, supported: Collection[str], default: str = "") -> str:
    value = message.get(name, default)
    if value not in supported:
        known = ", ".join(supported)
        raise message.error(f"{name}: {value or 'none'} is not supported, only {known}", name)
    return value


def one_of(parent: Message, name: str, supported: Collection[str]) -> tuple[str, Message]:
    """Which kind of block `name` holds, and that block."""
    holder = parent.child(name)
    kinds = [item.name for item in holder.fields]
    if len(kinds) != 1 or kinds[0] not in supported:
        found, known = " with ".join(kinds) or "none", ", ".join(supported)
        raise holder.error(f"{name}: {found} is not supported, only {known}")
    return kinds[0], holder.child(kinds[0])


def bounded(message: Message, name: str, default: T, low: float, high: float) -> T:
    value = message.get(name, default)
    if not low <= float(value) <= high:
        raise message.error(f"{name} should be from {low} to {high}, not {value}", name)
    return value


def positives(message: Message, name: str) -> list[float]:
    values = message.values(name, float)
    if not 0 < len(values) <= 64 or min(values) <= 0:
        raise message.error(f"{name} should be 1 to 64 numbers above 0", name)
    return values


def layer_settings(parent: Message, name: str, *, normalised: bool) -> None:
    """Check a `hyperparams` block: batch norm with ReLU6, or else no normalisation."""
    block = parent.child(name)
    block.skip("op", "regularizer", "initializer", "regularize_depthwise")
    only(block, "force_use_bias", False)
    if not normalised:
        block.skip("activation")  # the API sets these layers' own
        return
    only(block, "activation", "RELU_6", "RELU")
    norm = block.child("sync_batch_norm" if "sync_batch_norm" in block else "batch_norm")
    norm.skip("decay", "train")
    only(norm, "scale", True, False)
    only(norm, "center", True)
    if abs(norm.get("epsilon", 1e-3) - 1e-3) > 1e-9:  # exported configs print float32's value
        only(norm, "epsilon", 1e-3)
