# The tests of Ruby and PHP frames on the versions that Debian does not ship.

.PHONY: interpreters test-interpreters
interpreters:
	$(PYTHON) -m tools.interpreters

test-interpreters: packages-heavy-interpreters all interpreters
	@$(RUN_TESTS) -m pytest --heavy tests/ruby tests/php $(PYTEST_FLAGS)
