"""What differs between Windows, macOS and Linux. It imports only the standard library."""
