"""The arguments and closing lines of `patchkit doctor`."""

from patchkit.cli import flags
from patchkit.cli.output.console import Console
from patchkit.project.options import Options
from patchkit.results import Report


@flags.command("doctor", flags.ROCM)
def doctor_command(console: Console, options: Options) -> Report:
    """Say what this machine has, and what it lacks."""
    from patchkit.commands.doctor import doctor

    return doctor(options.rocm, listener=console)
