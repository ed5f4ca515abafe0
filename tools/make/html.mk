# The page of `report -o profile.html`.

PAGE := src/formats/html/page

# Its files are built into the program as they are, so the build needs no JavaScript tools.
$(BUILD)/src/formats/html/html.o: $(wildcard $(PAGE)/*.js $(PAGE)/page.*)

# Debian keeps ESLint's modules where only its own build of Node looks.
.PHONY: lint-page
lint-page:
	tsc -p $(PAGE)
	NODE_PATH=/usr/share/nodejs eslint --format unix --max-warnings 0 $(PAGE)

.PHONY: bench-page
bench-page: packages-heavy-bench packages-test-report
	+@$(SUBMAKE) -s all
	@SYNTHTRACE_BUILD=$(abspath $(BUILD)) $(PYTHON) -m tools.bench.page $(BENCH_FLAGS)
