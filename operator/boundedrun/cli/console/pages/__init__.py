"""One module for each part of the console. Each gathers its facts, and hands them to a template."""
