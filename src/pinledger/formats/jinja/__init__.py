"""Jinja templates as Ansible renders them, with each character of the result traced to where it was typed."""
