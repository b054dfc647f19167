"""The jobs that users call, and the runs that do them look by look."""
