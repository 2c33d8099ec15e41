"""What people are shown of Town Builders."""
