from agents.models.agents import Agent, AgentVersion, Handle, Role, RoleGrant
from agents.models.people import ApiToken, Person
from agents.models.providers import Deployment, Provider, Usage
from agents.models.records import Change, Notification

__all__ = [
    "Agent",
    "AgentVersion",
    "ApiToken",
    "Change",
    "Deployment",
    "Handle",
    "Notification",
    "Person",
    "Provider",
    "Role",
    "RoleGrant",
    "Usage",
]
