"""What is this slice, and what must each worker be told?"""

from accelsched.tpu._generations import GENERATIONS, Generation
from accelsched.tpu._multislice import Multislice
from accelsched.tpu._slice import Slice, list_slices, smallest_slice
from accelsched.tpu._workers import WorkerGroup

__all__ = ["GENERATIONS", "Generation", "Multislice", "Slice", "WorkerGroup", "list_slices", "smallest_slice"]
