"""Which settings can change while the node runs, and how a change reaches those who read them."""

from onecanvas_ros.core.config.loader import flatten
from onecanvas_ros.core.config.schema import Config
from onecanvas_ros.core.config.sections import Section

# These choose or shape what is loaded at configure.
_RELOADED = (
    *("autostart", "query.parser", "views.model", "memory.policy"),
    *("depth.fallback", "depth.model", "depth.metric_model", "depth.views"),
    *("locate.model", "locate.classifier", "locate.segmenter", "locate.cache_mb"),
)
_OF_INPUT = "camera.", "cameras.", "frames."


def needs_reload(key: str) -> bool:
    return key in _RELOADED or key.startswith("model.")


def restarts_input(key: str) -> bool:
    return key.startswith(_OF_INPUT)


def changed_keys(old: Config, new: Config) -> list[str]:
    before, after = (dict(flatten(each.model_dump())) for each in (old, new))
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))


def apply(config: Config, new: Config) -> None:
    """Change a configuration in place, for everything that holds it or one of its sections.

    It must share no section with another, as one that leaves a section at its default does.
    """
    for name, section in new:
        if isinstance(section, Section) and not restarts_input(f"{name}."):
            vars(getattr(config, name)).update(vars(section))
        else:  # whatever was made of the old one is made anew
            vars(config)[name] = section
