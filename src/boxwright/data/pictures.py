"""Finding the picture that a label file speaks of. Paths are text here, which is far quicker."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import unquote

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.images import SUFFIXES, exists
from boxwright.core.inputs import walk_names
from boxwright.data.folders import (
    Folder,
    are_numbered_apart,
    is_particular,
    parts_of,
    shared_tail,
    subject,
)
from boxwright.data.splits import FolderSplits, split_named, split_of

_FOLDERS = ("images", "jpegimages")
_FIFTYONE = ("labels", "data")  # its folders of labels and of pictures
_LEVELS_UP = 3
# Label Studio puts eight hex digits before an uploaded file's name. A date is no such thing.
_UPLOADED = re.compile(r"(?!(?:19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)(.+)")

_Index = dict[str, list[str]]
_Rank = tuple[int, ...]


class PictureFinder:
    """Looks in `images` if given; else in the data's folder, then in picture folders near it.

    Written folders are often stale, so a picture is found by its name. Folders choose between
    namesakes, and rule one out where they show that another picture was meant.
    """

    def __init__(self, root: Path, files: list[str] | None, images: Path | None) -> None:
        self._root, self._files, self._images = root, files, images
        self._home = os.path.join(images or root, "")  # noqa: PTH118
        self.splits = FolderSplits(root)
        self.absent: set[str] = set()
        """The missing pictures for which a namesake in another folder was ruled out."""
        self._ruled_out: set[str] = set()
        self._spoken_for: set[Folder] = set()
        self._rank, self._named_nearby = cache(self._rank_folder), cache(self._find_named_nearby)

    def expect(self, files: Iterable[str]) -> None:
        """Note where the labels say that pictures are, so that those go to no other label."""
        folders = {folder for file in files for folder in _folders(file)}
        self._spoken_for |= {self._subject(folder) for folder in folders} - {()}
        self._rank.cache_clear()

    def knows(self, name: str) -> bool:
        """Whether any picture has this name, in whatever folder."""
        return bool(self._namesakes(_stem(name)[0], _folders(name))) or self._is_exact(name)

    def find(self, name: str, label_file: Path, split: str | None = None) -> str | None:
        """The picture that a file of many pictures' labels calls `name`."""
        if self._is_exact(name):
            return name
        return self._choose(name, _folders(name), label_file, split, own=False)

    def locate(self, name: str, label_file: Path, split: str | None = None) -> str:
        """The picture, or else where to report it missing."""
        return self.find(name, label_file, split) or self._missing(name)

    def locate_in_subset(self, subset: str, name: str, label_file: Path, split: str | None) -> str:
        """CVAT's exports may keep a picture in its subset's folder, which `name` leaves out."""
        inside = self.find(f"{subset}/{name}".lstrip("/"), label_file, split)
        return inside or self.locate(name, label_file, split)

    def find_own(self, label_file: Path, split: str | None) -> str | None:
        """The picture of a label file that has its name, and says nothing of it."""
        return self._choose(f"{label_file.stem}.jpg", (), label_file, split, own=True, guessed=True)

    def locate_own(
        self, label_file: Path, split: str | None, name: str, paths: Sequence[str] = ()
    ) -> str:
        """For one picture's label file, which gives its `name`, and perhaps other `paths` to it.

        The label file's own name comes first, since the written one goes stale on renaming.
        """
        folders = tuple(folder for path in (*paths, name) for folder in _folders(path))
        suffix = os.path.splitext(name)[1]  # noqa: PTH122
        own = label_file.stem + (suffix if suffix.lower() in SUFFIXES else ".jpg")
        return (
            self._choose(own, folders, label_file, split, own=True)
            or (name and self._choose(name, folders, label_file, split, own=True))
            or next(filter(self._is_exact, (name, *paths)), None)
            or self._missing(name or own)
        )

    def all(self) -> list[str]:
        return [path for paths in self._inside.values() for path in paths]

    def _is_exact(self, name: str) -> bool:
        return (name[:1] in "/\\" or name[1:2] == ":") and self._images is None and exists(name)

    def _missing(self, name: str) -> str:
        path = self._home + name.replace("\\", "/").lstrip("/")
        if name in self._ruled_out:
            self.absent.add(path)
        return path

    def _choose(
        self,
        name: str,
        written: tuple[str, ...],
        label_file: Path,
        split: str | None,
        *,
        own: bool,
        guessed: bool = False,
    ) -> str | None:
        if not (found := self._namesakes(_stem(name)[0], written)):
            return None
        in_split = split and self.splits.of(label_file)
        if len(found) == 1 and not (written or own or in_split):  # nothing to weigh
            return found[0]
        ranks, home = {}, _split_path(str(label_file))[0]
        for path in found:
            # A namesake in another split's folder is another picture.
            if in_split and self.splits.of(path) not in (None, in_split):
                continue
            folder, file = _split_path(path)
            if rank := self._rank(folder, written, home, split, own):
                # The very same file name counts for more than the last two signs.
                ranks[path] = (*rank[:-2], not guessed and name.endswith(file), *rank[-2:])
            else:
                self._ruled_out.add(name)
        if len(ranks) < 2:
            return next(iter(ranks), None)
        best = max(ranks.values())
        closest = [path for path, rank in ranks.items() if rank == best]
        if len(closest) > 1:
            raise BoxwrightError(
                f"{label_file}: {name} could be any of {some(closest)}; "
                "rename one, or say where the pictures are with --images"
            )
        return closest[0]

    def _rank_folder(
        self, folder: str, written: tuple[str, ...], home: str, split: str | None, own: bool
    ) -> _Rank | None:
        """How well `folder` fits a label in `home` that names `written`. None if it cannot."""
        parts, about = parts_of(folder), self._subject(folder)
        named = max((shared_tail(parts, parts_of(path)) for path in written), default=0)
        partner = about == self._subject(home)
        if folder != home and not (partner and about):
            if written and all(self._names_another(path, folder, own) for path in written):
                return None
            if own and not named and self._lies_by_another(home, folder):
                return None
        shared = len(set(parts) & set(parts_of(home)))
        by_name = split_of(self._within(folder))
        in_split = split is not None and (self.splits.of(folder + os.sep) or by_name) == split
        first = (folder == home, in_split, shared, named) if own else (named, in_split, shared)
        usual = folder == home or (parts or ("",))[-1] in _FOLDERS
        return *first, partner, usual, -len(parts)

    def _names_another(self, written: str, folder: str, own: bool) -> bool:
        """Whether a written folder is another than `folder`, rather than an old name for it."""
        said, found = parts_of(written), self._within(folder)
        if not (said and found):
            return False
        # Leave out what both end with: cam1/images is another folder than cam2/images.
        same = shared_tail(said, found)
        said, found = said[: len(said) - same], found[: len(found) - same]
        if not (said and found) or said[-1] in parts_of(folder):
            return False
        particular = is_particular(found[-1])
        is_there = said[-1] in self._folder_names and (particular or bool(subject(said[-1:])))
        is_taken = particular and not own and self._subject(folder) in self._spoken_for
        return is_there or is_taken or are_numbered_apart(said[-1:], found[-1:])

    def _lies_by_another(self, home: str, folder: str) -> bool:
        """Whether the labels in `home` go with another folder, or `folder` with other labels."""
        ours, theirs = self._subject(home), self._subject(folder)
        if not theirs or (ours and theirs[: len(ours)] == ours):
            return False
        return (
            (bool(ours) and ours in self._subjects)
            or theirs in self._spoken_for
            or are_numbered_apart(self._within(home), self._within(folder))
        )

    def _within(self, folder: str) -> Folder:
        """The part of a folder below where the search began. A relative one is kept whole."""
        parts = parts_of(folder)
        tops = (parts_of(str(top)) for top in (self._images, self._root, self._root.parent) if top)
        return next((parts[len(top) :] for top in tops if parts[: len(top)] == top), parts)

    def _subject(self, folder: str) -> Folder:
        return subject(self._within(folder))

    @cached_property
    def _picture_folders(self) -> set[str]:
        paths = self.all() or [path for paths in self._nearby.values() for path in paths]
        return {_split_path(path)[0] for path in paths}

    @cached_property
    def _folder_names(self) -> set[str]:
        return {name for folder in self._picture_folders for name in self._within(folder)}

    @cached_property
    def _subjects(self) -> set[Folder]:
        return set(map(self._subject, self._picture_folders))

    def _namesakes(self, stem: str, written: tuple[str, ...]) -> list[str]:
        found = self._inside.get(stem)
        if not found and self._images is None:
            indexes = filter(None, map(self._named_nearby, written))
            found = next(indexes, self._nearby).get(stem)
        if not found and (match := _UPLOADED.fullmatch(stem)):
            original = _stem(unquote(match[1]))[0]
            return self._namesakes(original, written) or self._as_uploaded.get(original, [])
        return found or []

    @cached_property
    def _inside(self) -> _Index:
        if self._images is None and self._files is not None:
            return _by_stem(self._files)
        return _by_stem(walk_names(self._images or self._root))

    @cached_property
    def _as_uploaded(self) -> _Index:
        """By the names that Label Studio makes: underscores for spaces, and no brackets."""
        found: _Index = defaultdict(list)
        for stem, paths in (self._inside or self._nearby).items():
            found[re.sub(r"[^-\w.]", "", stem.replace(" ", "_"))] += paths
        return found

    @cached_property
    def _nearby(self) -> _Index:
        about = subject(parts_of(self._root.name))
        for parent in self._root.parents[:_LEVELS_UP]:
            names = _subfolders(parent)
            beside = [name for name in names if parent == self._root.parent]
            partners = [name for name in beside if about and subject(parts_of(name)) == about]
            usual = [name for name in names if name.casefold() in _FOLDERS]
            usual += [name for name in beside if split_named(name) and name.isalnum()]
            usual += [name for name in beside if (self._root.name, name) == _FIFTYONE]
            for chosen in (set(partners) - {self._root.name}, usual):
                if found := _by_stem(
                    p for name in sorted(chosen) for p in walk_names(parent / name)
                ):
                    return found
        return {}

    def _find_named_nearby(self, written: str) -> _Index:
        """The pictures of a folder beside the data's that has the written one's name."""
        if not (name := parts_of(written)[-1:]) or not is_particular(name[0]):
            return {}
        parent = self._root.parent
        folders = [parent / own for own in _subfolders(parent) if parts_of(own) == name]
        return _by_stem(path for folder in folders for path in walk_names(folder))


def _subfolders(folder: Path) -> list[str]:
    return next(os.walk(folder), ("", [], []))[1]


def _split_path(path: str) -> tuple[str, str]:
    """The folder and the file's name, with either kind of slash."""
    cut = max(path.rfind("/"), path.rfind("\\"))
    return path[: max(cut, 0)], path[cut + 1 :]


def _folders(path: str) -> tuple[str, ...]:
    return (_split_path(path)[0],) if "/" in path or "\\" in path else ()


def _stem(path: str) -> tuple[str, bool]:
    """The name in a form that survives macOS and Windows, and whether it is a picture's."""
    name = unicodedata.normalize("NFC", path.replace("\\", "/").rpartition("/")[2]).casefold()
    stem, dot, suffix = name.rpartition(".")
    return (stem, True) if dot + suffix in SUFFIXES else (name, False)


def _by_stem(files: Iterable[str]) -> _Index:
    found = defaultdict(list)
    for path in files:
        stem, is_picture = _stem(path)
        if is_picture:
            found[stem].append(path)
    return found
