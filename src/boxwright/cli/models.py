"""`boxwright models`."""

from boxwright.cli.output import print_table


def models() -> None:
    """List the trained models and the presets.

    \b
    boxwright models
    """
    from boxwright.core.model_folder import EMBEDDED_NAME, INFO
    from boxwright.core.presets import PRESETS, RECIPES
    from boxwright.core.published import LICENCE, PUBLISHED, SOURCE, cache_folder

    trained = [["name", "source", "published COCO AP", "here", "licence"]]
    for name, data in (
        (EMBEDDED_NAME, "COCO, Pascal VOC and 62 other sets"),
        ("ssd-voc", "the same, with VOC's 20 classes"),
        ("deepbox", "Pascal VOC"),
        ("fast-deepbox", "Pascal VOC"),
    ):
        trained.append([name, "Boxwright", "-", "embedded", f"Apache-2.0; trained on {data}"])
    for name, model in PUBLISHED.items():
        here = "cached" if (cache_folder(name) / INFO).is_file() else "on first use"
        trained.append([name, SOURCE, f"{model.coco_ap:.3f}", here, LICENCE])
    print("Trained models:")
    print_table(trained, left=5, indent="  ")

    presets = [[name, description] for name, (description, _) in PRESETS.items()]
    presets += [[f"{recipe}:TIMM_NAME", f"{recipe} on any timm network"] for recipe in RECIPES]
    print("\nPresets, for train:")
    print_table(presets, left=2, indent="  ")
