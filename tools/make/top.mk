# For the tests of `top`, and the pictures in the README.

# Its symbols take enough memory to be noticed if they are never freed.
workloads: $(BUILD)/workloads/touch_pages-static

.PHONY: top-picture
top-picture: $(BUILD)/synthtrace
	$(PYTHON) -m tools.demo.top_picture $< docs/top.svg

.PHONY: flame-picture
flame-picture: $(BUILD)/synthtrace
	tools/demo/flame_picture.sh $< docs
