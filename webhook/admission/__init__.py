"""AdmissionReview in and out, and the servers that carry it."""
