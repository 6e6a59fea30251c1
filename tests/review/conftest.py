import contextlib
import re

import pytest

from tests.review.site import Site, make_run


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda root, *flags: stack.enter_context(Site(root, *flags))


@pytest.fixture
def site(serve, tmp_path):
    return serve(make_run(tmp_path), "--vote")


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page = context.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: _is_fault(message) and errors.append(message.text))
        yield page
        assert not errors


def _is_fault(message):
    """Some tests stop the server, also in the middle of a reply."""
    is_cut_off = re.search("ERR_(CONNECTION|SOCKET|EMPTY_RESPONSE|CONTENT_LENGTH)", message.text)
    return message.type == "error" and not is_cut_off
