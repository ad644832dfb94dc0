nautilus_python_tests()
