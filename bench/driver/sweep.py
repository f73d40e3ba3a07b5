from .model import Workload
SWEEP: list[Workload] = []
