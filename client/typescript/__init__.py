"""The TypeScript client. It is a package only so that it ships in the wheel."""
