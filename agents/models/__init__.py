from agents.models.agents import Agent, AgentVersion, Handle, Role, RoleGrant
from agents.models.mail import OutgoingMail
from agents.models.members import Group, Member
from agents.models.people import ApiToken, Person
from agents.models.providers import Deployment, Provider, Usage
from agents.models.rates import RateWindow
from agents.models.records import Change, Notification
from agents.models.sign_in import SsoProvider, Ticket

__all__ = [
    "Agent",
    "AgentVersion",
    "ApiToken",
    "Change",
    "Deployment",
    "Group",
    "Handle",
    "Member",
    "Notification",
    "OutgoingMail",
    "Person",
    "Provider",
    "RateWindow",
    "Role",
    "RoleGrant",
    "SsoProvider",
    "Ticket",
    "Usage",
]
