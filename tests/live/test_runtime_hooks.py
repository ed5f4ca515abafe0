"""The hooks of all runtimes together, which older kernels allow only so much stack and depth."""
import pytest

from support.harness import synthtrace

pytestmark = pytest.mark.privileged


def test_every_runtimes_hook_loads_beside_the_others_and_with_waits():
    """A command's words are enough to load them."""
    result = synthtrace("--off-cpu", "-o", "perf.data", "--", "sh", "-c",
                        ": python3 java node php ruby")
    assert "cannot load" not in result.stderr
