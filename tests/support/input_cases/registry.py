"""The registry that each format's module adds its cases to."""

INPUT_CASES = {}


def register_case(*variants):
    """Register `create_NAME` as the case "NAME", or as "NAME-VARIANT" for each of `variants`."""

    def register(create):
        name = create.__name__.removeprefix("create_")
        for variant in variants:
            INPUT_CASES[f"{name}-{variant}"] = lambda directory, variant=variant: create(
                directory, variant
            )
        if not variants:
            INPUT_CASES[name] = create
        return create

    return register
