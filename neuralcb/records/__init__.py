"""What a record and a value are, and the way from a user's file to checked records."""
