"""The embedded model: llama.cpp in a child process, for trying Preping with no key."""
