"""Tables, pictures and notebook views."""
