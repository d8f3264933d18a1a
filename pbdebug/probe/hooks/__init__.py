"""The only code that patches Ansible, Jinja and Mitogen. A hook only tells the features."""
