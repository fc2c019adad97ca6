from django.db import models


class OutgoingMail(models.Model):
    """One email, from when it is asked for until it is sent or given up."""

    recipient = models.EmailField()
    encrypted_content = models.TextField(
        blank=True
    )  # subject and body, which may hold a sign-in link; erased at the end
    # By the database's clock: when the back-off or the sender's lease ends. Null once sent or given up.
    due = models.FloatField(null=True, blank=True, default=0, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)  # also the lease's epoch
    error = models.TextField(blank=True)  # of the last attempt
    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True, blank=True)

    @property
    def status(self) -> str:
        return "sent" if self.sent_at else "failed" if self.due is None else "pending"
