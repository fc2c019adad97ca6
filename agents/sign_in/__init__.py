"""Signing in, for members and operators: passwords, single sign-on, links and second factors."""
