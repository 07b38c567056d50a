from .asp.kb import AspKB as AspKB
from .prolog.kb import PrologKB as PrologKB
from .python import KBBase as KBBase
