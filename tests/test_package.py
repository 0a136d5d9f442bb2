import pkgutil

import rlzoo


def test_every_exported_name_exists_and_no_module_can_shadow_one():
    """Importing a module called `rlzoo.train` would replace the function of that name."""
    modules = {module.name for module in pkgutil.iter_modules(rlzoo.__path__)}
    assert modules.isdisjoint(rlzoo.__all__)
    assert all(hasattr(rlzoo, name) for name in rlzoo.__all__)
