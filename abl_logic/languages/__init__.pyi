from .asp.kb import AspKB as AspKB
from .ground import GroundKB as GroundKB
from .prolog.kb import PrologKB as PrologKB
from .python import KBBase as KBBase
