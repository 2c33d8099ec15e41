"""The browser table and replays: one server and one page for every game that has a wording."""
