"""The programs that call model servers: what each one's settings mean, and which server each address reaches."""
