apiVersion: v3.1.0
kind: DataContract
id: flights
version: 1.0.0
status: active
schema:
  - name: flights
    properties:
      - name: tailnum
        logicalType: string
        logicalTypeOptions: {pattern: "^[A-Z0-9]+$"}
      - name: month
        logicalType: integer
        required: true
        logicalTypeOptions: {minimum: 1, maximum: 12}
      - name: carrier
        logicalType: string
        relationships:
          - to: airlines.carrier
