"""The functions that patches add to a script."""

_MODULES = (
    "contextlib glob json multiprocessing os pickle random re shutil signal sys time "
    "numpy torch transformers"
)
#: By the name that each brings in.
IMPORTS = {name: f"import {name}" for name in _MODULES.split()} | {
    "Path": "from pathlib import Path"
}

SYNC = """\
def sync_to_disk(path):
    if os.name != "nt" or os.path.isfile(path):  # Windows cannot open a folder.
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)"""

#: The draft has the file's own name, as numpy and others go by its suffix.
WRITTEN_WHOLE = """\
@contextlib.contextmanager
def written_whole(path):
    drafts = Path(path).with_name(f".{Path(path).name}.unfinished")
    drafts.mkdir(parents=True, exist_ok=True)
    yield drafts / Path(path).name
    for draft in list(drafts.iterdir()):
        sync_to_disk(draft)
        os.replace(draft, drafts.parent / draft.name)
    drafts.rmdir()
    sync_to_disk(drafts.parent)"""

#: No system replaces a full folder in one step. So each save gets a new one inside the old.
NEW_FOLDER = """\
def draft_of(folder):
    return Path(f"{folder}.unfinished")


def keep_draft(folder):
    for path in [*draft_of(folder).rglob("*"), draft_of(folder)]:
        sync_to_disk(path)
    Path(folder).mkdir(exist_ok=True)
    draft_of(folder).rename(Path(folder, f"saved-{time.time_ns()}"))
    sync_to_disk(folder)
    for old in sorted(Path(folder).glob("saved-*"))[:-2]:
        shutil.rmtree(old)"""

NEWEST_FOLDER = """\
def newest_in(folder):
    return max(Path(folder).glob("saved-*"), default=Path(folder))"""

READABLE = """\
def up_to_the_newest_readable(paths, read):
    paths = sorted(paths, key=os.path.getmtime)
    while paths:
        try:
            read(paths[-1])
            break
        except Exception as error:
            print(f"passing over {paths.pop()}: {error!r}")
    return paths"""

NOTICES = """\
notices = []
if multiprocessing.current_process().name == "MainProcess":  # A worker must still end on SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: notices.append(True))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))"""

#: A rank that saved or left alone would keep the others waiting.
AGREED = """\
def any_rank_has(notices):
    count = torch.tensor(len(notices))
    if torch.distributed.is_initialized():
        count = count.cuda() if torch.distributed.get_backend() == "nccl" else count
        torch.distributed.all_reduce(count)
    return bool(count)"""

#: A thread of the group that is still at work as Python exits aborts the process.
LEAVING_TOGETHER = """\
def leave_together():
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()"""

EXIT = "sys.exit(143)  # A scheduler would take 0 for finished work."
