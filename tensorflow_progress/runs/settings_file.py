"""The YAML files of settings that Ultralytics and Lightning save beside their logs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..events.hparams import MAX_DEPTH, check_hparams
from .plans import ARGS_FILE, epochs_in_args_file

SETTINGS_FILES = (ARGS_FILE, "hparams.yaml")
# Ultralytics' names for where a run is saved, which differ for every run.
_OUTPUT_FOLDERS = ("name", "project", "save_dir")


@dataclass(frozen=True)
class SettingsFile:
    """One reading of such a file."""

    name: str
    text: str

    @cached_property
    def epochs(self) -> int | None:
        """The planned total. Lightning's file has the model's settings, and not the trainer's."""
        return epochs_in_args_file(self.text) if self.name == ARGS_FILE else None

    @cached_property
    def hparams(self) -> dict[str, Any]:
        """Empty if the file is half written, or is no mapping."""
        import yaml

        class Loader(yaml.CSafeLoader):
            """Reads what a Python tag holds as plain data, and builds no object."""

        def untagged(loader: Loader, tag: str, node: Any) -> Any:
            if isinstance(node, yaml.MappingNode):
                return loader.construct_mapping(node)
            is_list = isinstance(node, yaml.SequenceNode)
            return loader.construct_sequence(node) if is_list else node.value or tag.split(":")[-1]

        Loader.add_multi_constructor("", untagged)
        try:
            depth = 0
            for event in yaml.parse(self.text, Loader):  # libyaml crashes on deep nesting.
                depth += isinstance(event, yaml.CollectionStartEvent)
                depth -= isinstance(event, yaml.CollectionEndEvent)
                if depth > MAX_DEPTH:
                    return {}
            found = check_hparams(yaml.load(self.text, Loader))
        except (yaml.YAMLError, ValueError, AttributeError):
            return {}
        skipped = _OUTPUT_FOLDERS if self.name == ARGS_FILE else ()
        return {name: value for name, value in found.items() if name not in skipped}
