import pytest

pytest.register_assert_rewrite("tests.support")  # so that its failed assertions show their values
