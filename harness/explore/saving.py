"""A control's log of file operations, as saves, and as the files that it had at any moment."""

from __future__ import annotations

import bisect
import collections
import os
from collections.abc import Collection, Iterator, Sequence

import attrs
import msgspec

from harness.core import operations as kinds
from harness.core import shapes
from harness.core.operations import FOLDER, GONE, Entry, Files, Operation
from harness.core.options import RUN
from harness.core.shapes import shape

#: By their paths.
Image = dict[str, Entry]


@attrs.define(eq=False)
class Save:
    """Operations that belong together. It is a checkpoint only if a restart reads what it makes."""

    #: Its place among all of the run's, and those of its operations in the log.
    number: int
    places: list[int] = attrs.Factory(list)
    #: The versions that it makes, each under the name that it leaves it with.
    made: dict[int, str] = attrs.Factory(dict)

    @property
    def shapes(self) -> frozenset[str]:
        return frozenset(map(shape, self.made.values()))


def named(path: str, own_folder: str) -> str:
    """So that it is the same in every run."""
    inside = (path + os.sep).startswith(own_folder + os.sep)
    return RUN + path[len(own_folder) :] if inside else path


class Log:
    def __init__(self, log: Sequence[Operation], own_folder: str, kept: Collection[int]) -> None:
        """`kept` are the versions whose contents are still there."""
        self.operations = [
            msgspec.structs.replace(
                each,
                path=named(each.path, own_folder),
                target=each.target and named(each.target, own_folder),
            )
            for each in log
        ]
        self._kept = kept
        #: For each version: the places in the log at which its size had changed, and to what.
        self._sizes: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)
        for place, operation in enumerate(log):
            for version, size in operation.sizes.items():
                self._sizes[version].append((place, size))
        self.all_saves = list(self._saves())
        #: Before the first step, a script writes only its settings.
        self.saves = [s for s in self.all_saves if s.made and self.operations[s.places[0]].steps]
        self.save_of = {version: save for save in self.saves for version in save.made}

    def _saves(self) -> Iterator[Save]:
        files: Files = {}
        save, last = Save(0), None
        for place, operation in enumerate(self.operations):
            if operation.kind != kinds.APPEND and operation.path != os.devnull:
                if last and kinds.begins_a_save(last, operation):
                    yield self._ended(save, files)
                    save = Save(save.number + 1)
                save.places.append(place)
                last = operation
            kinds.apply(files, place, operation)
        if save.places:
            yield self._ended(save, files)

    def _ended(self, save: Save, files: Files) -> Save:
        own = set(save.places)
        paths = dict.fromkeys(self.operations[place].paths[-1] for place in save.places)
        has_folders = any(files.get(path) == FOLDER for path in paths)
        made = (path for path in (files if has_folders else paths) if files.get(path) in own)
        save.made = {files[path]: path for path in made}
        return save

    def size_of(self, version: int) -> int:
        """Once it was whole."""
        sizes = self._sizes[version]
        return sizes[-1][1] if sizes else self.operations[version].keeps

    def passes(self, version: int, size: int) -> int:
        """The place of the first operation before which it had grown beyond this size."""
        return next(place for place, reached in self._sizes[version] if reached > size)

    def _size_at(self, version: int, place: int) -> int | None:
        sizes = self._sizes[version]
        if (known := bisect.bisect(sizes, (place + 1, -1))) == len(sizes):
            return None
        return sizes[known - 1][1] if known else self.operations[version].keeps

    def image(self, place: int, cut: tuple[int, int] | None = None) -> Image:
        """The files just before this operation, or while a version that `cut` names is so long."""
        files: Files = {}
        times: dict[str, float] = collections.defaultdict(float)
        for number, operation in enumerate(self.operations[:place]):
            kinds.apply(files, number, operation)
            for path in operation.paths:
                times[path] = times[os.path.dirname(path)] = operation.t  # noqa: PTH120
        image = {}
        for path, version in files.items():
            if version in (FOLDER, GONE):
                image[path] = Entry(path, version, t=times[path])
            else:
                size = self._size_at(version, place - bool(cut))
                size = cut[1] if cut and cut[0] == version else size
                image[path] = Entry(path, version, size, self.operations[version].t)
        return image

    def has_all(self, image: Image, wanted: Collection[str] | None = None) -> bool:
        """Whether the contents of its files were kept: of all, or of those with these shapes."""
        lost = (e for e in image.values() if e.version >= 0 and e.version not in self._kept)
        return not any(wanted is None or self.shape_of(e.version) in wanted for e in lost)

    def shape_of(self, version: int) -> str | None:
        """Of the name that its save gave it, whatever it has been renamed to since."""
        save = self.save_of.get(version)
        return shape(save.made[version]) if save else None

    def drafts_of(self, save: Save) -> list[str]:
        """The files and folders that it makes, and later renames."""
        own = [self.operations[place] for place in save.places]
        made = {each.path for each in own if each.kind in (kinds.OPEN, kinds.MAKE_FOLDER)}
        return [each.path for each in own if each.target and each.path in made]

    def whole_image(self) -> Image:
        """The files between two saves, once each kind of save has been made twice."""
        seen: collections.Counter[frozenset[str]] = collections.Counter()
        end = 0
        for save in self.saves:
            seen[save.shapes] += 1
            # The end of the run may have cut the last one short.
            if seen[save.shapes] <= 2 and (save is not self.saves[-1] or not end):
                end = save.places[-1] + 1
        if end and self.has_all(image := self.image(end)):
            return {
                path: msgspec.structs.replace(entry, size=None)
                if entry.version in self.save_of
                else entry
                for path, entry in image.items()
            }
        return self.image(len(self.operations))

    def read_shapes(self, image: Image, read: Sequence[str]) -> set[str]:
        """Of the files that a restart on this image has read, those that a save has made."""
        versions = (image[path].version for path in read if path in image)
        return set(filter(None, map(self.shape_of, versions)))

    def roles(self, read: Collection[str], are_observed: bool) -> dict[str, str]:
        """What each shape is to a restart that reads those in `read`. See `core.shapes`."""
        if not read:
            return {}
        folders = self._folders_of_checkpoints(read)
        found: dict[str, set[str]] = collections.defaultdict(set)
        for save in self.saves:
            for version, path in save.made.items():
                if shape(path) in read:
                    role = shapes.READ if are_observed else shapes.MISSED
                elif shape(path).startswith(folders):
                    continue
                else:
                    role = shapes.UNREAD if save.shapes.isdisjoint(read) else shapes.BESIDE
                # Its draft is to it as it is itself.
                for name in (path, self.operations[version].path):
                    found[shape(name)].add(role)
        order = (shapes.READ, shapes.MISSED, shapes.UNREAD, shapes.BESIDE)
        return {name: min(roles, key=order.index) for name, roles in found.items()}

    def _folders_of_checkpoints(self, read: Collection[str]) -> tuple[str, ...]:
        """Those that each save makes anew. A restart may stumble on any file in them."""
        made = collections.Counter(
            shape(operation.paths[-1]) + os.sep
            for operation in self.operations
            if operation.kind in (kinds.MAKE_FOLDER, kinds.RENAME)
        )
        often = (folder for folder, count in made.items() if count > 1)
        return tuple(folder for folder in often if any(name.startswith(folder) for name in read))
