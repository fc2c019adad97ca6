from drf_spectacular.openapi import AutoSchema


class StructSchema(AutoSchema):
    pass
