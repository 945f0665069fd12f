"""The headers of two ROCm releases, mixed in one compile."""

from patchkit.faults.model import Fault, Sign

FAULT = Fault(
    "two-rocm-installs",
    "An old ROCm in `/usr/include/hip` hides the one in use",
    signs=(
        Sign(
            r"no matching function for call to 'hipStreamWaitEvent'(?:.*\n){1,12}?/usr/include/hip/.*requires 3 arg"
            r"|/opt/rocm[\s\S]*no matching function for call to 'hip\w+'(?:.*\n){1,12}?/usr/include/hip/.*candidate",
            "the headers of an old ROCm in /usr/include/hip hide those of the one in use",
            "Remove the old ROCm's packages. Do not patch the fork for this.",
        ),
    ),
)
