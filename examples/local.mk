# The examples are installed as source. The tests compile and run them.
copied_documentation += examples
