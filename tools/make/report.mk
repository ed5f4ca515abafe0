# The flame graph's script and style are built into the program.
$(BUILD)/src/report/flame_graph.o: src/report/flame_graph.js src/report/flame_graph.css
