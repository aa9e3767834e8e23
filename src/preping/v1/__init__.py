"""Generated from proto/ by scripts/generate. Every message, enum and stub is importable from here."""

from preping.v1.curator_service_pb2 import *
from preping.v1.curator_service_pb2_grpc import *
from preping.v1.feedback_service_pb2 import *
from preping.v1.feedback_service_pb2_grpc import *
from preping.v1.playbook_pb2 import *
from preping.v1.playbook_service_pb2 import *
from preping.v1.playbook_service_pb2_grpc import *
from preping.v1.practice_pb2 import *
from preping.v1.proposer_service_pb2 import *
from preping.v1.proposer_service_pb2_grpc import *
from preping.v1.record_pb2 import *
from preping.v1.record_service_pb2 import *
from preping.v1.record_service_pb2_grpc import *
from preping.v1.run_pb2 import *
from preping.v1.run_service_pb2 import *
from preping.v1.run_service_pb2_grpc import *
from preping.v1.solver_service_pb2 import *
from preping.v1.solver_service_pb2_grpc import *
from preping.v1.stored_pb2 import *
from preping.v1.tool_pb2 import *
from preping.v1.trigger_service_pb2 import *
from preping.v1.trigger_service_pb2_grpc import *
from preping.v1.validator_service_pb2 import *
from preping.v1.validator_service_pb2_grpc import *
from preping.v1.version_service_pb2 import *
from preping.v1.version_service_pb2_grpc import *
