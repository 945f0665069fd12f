"""Settles where a bump starts and where it goes."""

from dataclasses import replace

from patchkit.bump.state import BumpState, End, Owner, storable
from patchkit.errors import UsageError
from patchkit.project.files import project_root
from patchkit.project.session import BUMP_FOLDER, Session, checked_location, checked_ref
from patchkit.recipe.arguments import without_login
from patchkit.recipe.source import Source, SourceKind
from patchkit.source.fetch import Fetched


def begin(session: Session, to: str | None, from_ref: str | None) -> BumpState:
    """Both ends are fetched and pinned down, so that `--continue` means the same revisions."""
    recipe, source = session.recipe, session.recipe.source
    wanted = to or _newest(source)
    old_source = _source_at(source, from_ref, "--from") if from_ref else source
    new_source = _source_at(source, wanted, "--to")
    _ = session.patches  # a bad one is found without waiting for a download
    with session.recorder.stage("fetch"):
        old, new = session.fetcher.fetch(old_source), session.fetcher.fetch(new_source)
        session.recorder.info(f"{session.fetcher.mirror or new_source.location}, from {old.pin} to {new.pin}")

    owner = Owner.of(recipe, session.work_root / BUMP_FOLDER)
    written_pin = wanted if _stays_a_tag(source, old, wanted, new) else new.pin
    state = BumpState(2, owner, _end(session, old_source, old), _end(session, new_source, new), written_pin)
    if session.fetcher.mirror:
        state.mirror = storable(session.fetcher.mirror, recipe, project_root(recipe.path))
    if state.new.location and without_login(new_source.location) != new_source.location:
        session.recorder.warning("the login or token in --to is not written to the recipe. Give it with --source.")
    return state


def at_the_pin(session: Session) -> BumpState:
    """For a pick: both ends are the pin."""
    recipe = session.recipe
    fetched = session.prepare()
    end = End(fetched.pin, fetched.sha256)
    state = BumpState(2, Owner.of(recipe, session.work_root / BUMP_FOLDER), end, end, recipe.source.pin)
    if session.fetcher.mirror:
        state.mirror = storable(session.fetcher.mirror, recipe, project_root(recipe.path))
    return state


def _newest(source: Source) -> str:
    if source.kind == SourceKind.ARCHIVE:
        raise UsageError("an archive has no newer version to look up", "Give its new address or path with --to.")
    if source.kind == SourceKind.PYPI:
        return ""
    return source.track or "HEAD"


def _source_at(source: Source, ref: str, flag: str) -> Source:
    if source.kind == SourceKind.ARCHIVE:
        return replace(source, location=checked_location(ref, source.kind, flag), pin="", sha256="")
    if ref == source.pin:
        return source
    if ref:
        checked_ref(ref, flag)
    return replace(source, pin=ref, sha256="")


def _end(session: Session, source: Source, fetched: Fetched) -> End:
    recipe = session.recipe
    if source.location == recipe.source.location:
        return End(fetched.pin, fetched.sha256)
    return End(fetched.pin, fetched.sha256, storable(source.location, recipe, project_root(recipe.path)))


def _stays_a_tag(source: Source, old: Fetched, wanted: str, new: Fetched) -> bool:
    """A pin is written as a commit id, unless it goes from a tag to a tag, or is to stay as it is."""
    if source.kind != SourceKind.GIT or (source.pin_place and source.pin_place.is_submodule):
        return False
    if wanted == source.pin:
        return not new.moves
    return _is_tag(source.pin, old) and _is_tag(wanted, new)


def _is_tag(ref: str, fetched: Fetched) -> bool:
    return not fetched.moves and not fetched.pin.startswith(ref.lower())
