"""Makes patches of upstream's commits, at the end of a recipe's series."""

from collections.abc import Sequence
from contextlib import nullcontext

from patchkit.bump.state import Picked, storable
from patchkit.commands.bump import Flags, go_on, require_fresh_start, require_own_recipe, start
from patchkit.errors import UsageError
from patchkit.events import Listener, recording
from patchkit.project.address import commit_page, review_page
from patchkit.project.files import project_root
from patchkit.project.options import Options, StrPath, as_list
from patchkit.project.session import Session, checked_location
from patchkit.recipe.source import SourceKind
from patchkit.results import Report
from patchkit.source.commits import Repository
from patchkit.stages.bump.ends import at_the_pin

_LONGEST_TITLE = 52  # as `git format-patch` cuts it


def pick(
    recipe: StrPath,
    refs: Sequence[str] = (),
    options: Options | None = None,
    *,
    from_source: str | None = None,
    dry_run: bool = False,
    strict: bool = False,
    action: str | None = None,
    listener: Listener | None = None,
) -> Report:
    """Each of `refs` is a commit, OLD..NEW, pull/NUMBER, or the page of one. `action` is as for `bump_pin`."""
    with recording(listener) as recorder:
        wanted = as_list(refs)
        if action and (wanted or from_source or dry_run):
            raise UsageError(
                f"--{action} takes no other options: the pick keeps those that it began with",
                "Drop the refs, --from and --dry-run.",
            )
        session = Session(recipe, options, recorder)
        if action:
            go_on(session, action, Flags(strict))
            return recorder.report
        if not wanted:
            raise UsageError("nothing to pick was named", "Give a commit, OLD..NEW, or pull/NUMBER.")
        if not dry_run:
            require_own_recipe(session, recipe)
        with nullcontext() if dry_run else session.work_dir(during_bump=True) as work:
            if work:
                require_fresh_start(session, work)
            state = at_the_pin(session)
            for ref in wanted:
                state.picked += _commits(session, ref, from_source, state.picked)
            start(session, work, state, Flags(strict))
        return recorder.report


def _commits(session: Session, ref: str, from_source: str | None, earlier: list[Picked]) -> list[Picked]:
    recipe = session.recipe
    if page := review_page(ref) or commit_page(ref):
        from_source, ref = from_source or page[0], page[1]
    if ref.startswith("-"):
        raise UsageError(f"'{ref}' is not a ref", "Give a commit, OLD..NEW, or pull/NUMBER.")
    stored = ""
    if from_source and from_source != recipe.source.location:
        location = checked_location(from_source, SourceKind.GIT, "--from")
        stored = storable(location, recipe, project_root(recipe.path))
    elif recipe.source.kind == SourceKind.GIT:
        location = session.fetcher.mirror or recipe.source.location
    else:
        raise UsageError("the recipe's source is not a git repository", "Name the commit's repository with --from.")
    repository = Repository(location, session.fetcher)
    found: list[Picked] = []
    for commit in repository.named_by(ref):
        if all(commit != one.commit for one in earlier):
            # A leading number would be taken for the patch's place in the series.
            name = repository.title(commit)[:_LONGEST_TITLE].strip(".-").lstrip("0123456789-") or commit[:12]
            if any(one.name == f"{name}.patch" for one in [*earlier, *found]):
                name = f"{name}-{commit[:8]}"
            found.append(Picked(f"{name}.patch", commit, stored))
    return found
