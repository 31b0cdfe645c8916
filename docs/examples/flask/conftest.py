pytest_plugins = ["baccarat.testing"]
