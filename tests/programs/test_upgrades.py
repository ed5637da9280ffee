import pytest
from driving import Python, apt_install

LOAD = "import ctypes; library = ctypes.CDLL('libedition.so')"
UNREAD_PAGE = 2 << 20


@pytest.fixture(scope="module")
def running_pythons(original):
    """Python processes by the library version that each has loaded: the image's, and apt's."""
    pythons = {}
    for version in (1, 2):
        pythons[version] = Python(original, f"python{version}", LOAD)
        assert pythons[version].ask(original, "library.edition(0)") == str(version)
        apt_install(original, f"libedition={version + 1}")
    return pythons


@pytest.mark.parametrize("version", [1, 2], ids=["from_the_image", "from_apt"])
def test_python_keeps_a_library_that_apt_has_replaced(box, running_pythons, version):
    assert running_pythons[version].ask(box, f"library.edition({UNREAD_PAGE})") == str(version)
    assert box.output(["python3", "-c", f"{LOAD}; print(library.edition(0))"]) == "3\n"
