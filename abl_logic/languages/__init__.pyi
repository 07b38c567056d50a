from .asp.kb import AspKB as AspKB
from .clauses import hierarchy_kb as hierarchy_kb
from .ground import GroundKB as GroundKB
from .prolog.kb import PrologKB as PrologKB
from .python import KBBase as KBBase
