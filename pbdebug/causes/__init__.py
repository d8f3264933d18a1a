"""Works out causes from a recording alone. `questions.py` has the way in, and each family of cause has a file."""
