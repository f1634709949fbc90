"""From the contexts of records to the arrays that a learner takes."""
