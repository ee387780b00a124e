from bcs.ui.server import assets


def test_a_change_in_any_module_changes_the_hash(monkeypatch):
    modules, original_hash = assets.load_modules(), assets.get_modules_hash()
    monkeypatch.setattr(assets, "load_modules", lambda: modules | {"utils.js": ""})
    assert "utils.js" in modules and assets.get_modules_hash.__wrapped__() != original_hash
