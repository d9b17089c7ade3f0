"""The buffer for a file that a thread goes through from end to end.

A thread lets go of the interpreter for each system call, and after a quick one it has it back before another thread
has woken. That other thread then starts its wait anew, and asks for a turn only once a whole switch interval has passed
without such a call. So a loop that makes one for each line, or for each few KiB, holds up every client until it ends.
"""

BUFFER_BYTES = 1 << 18
