"""`boxwright models`."""

from boxwright.cli.output import print_table


def models() -> None:
    """List the trained models and the presets."""
    from boxwright.core.model_folder import EMBEDDED_NAME
    from boxwright.core.presets import DESCRIPTIONS

    print("Trained models, for detect, eval and train:")
    print_table(
        [[EMBEDDED_NAME, "ssd on the 20 Pascal VOC classes; embedded"]], left=2, indent="  "
    )
    print("Presets, for train:")
    print_table(list(DESCRIPTIONS.items()), left=2, indent="  ")
