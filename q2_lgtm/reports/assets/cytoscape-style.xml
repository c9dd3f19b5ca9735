<?xml version="1.0" encoding="UTF-8"?>
{% macro discrete(property, default, column, entries, part=none) %}
<visualProperty name="{{ property }}" default="{{ default }}">
  <discreteMapping attributeName="{{ column }}" attributeType="string">
    {% for key, value in entries.items() %}
    <discreteMappingEntry attributeValue="{{ key }}" value="{{ value[part] if part else value }}"/>
    {% endfor %}
  </discreteMapping>
</visualProperty>
{% endmacro %}
<vizmap id="q2-lgtm" documentVersion="3.0">
<visualStyle name="q2-lgtm">
<network>
<visualProperty name="NETWORK_BACKGROUND_PAINT" default="#FFFFFF"/>
</network>
<node>
<dependency name="nodeSizeLocked" value="true"/>
<visualProperty name="NODE_SIZE" default="28.0"/>
<visualProperty name="NODE_LABEL_POSITION" default="S,N,c,0.00,2.00"/>
<visualProperty name="NODE_LABEL" default="">
  <passthroughMapping attributeName="label" attributeType="string"/>
</visualProperty>
{{ discrete("NODE_SHAPE", "ELLIPSE", "layer", layers, "shape") }}
{{ discrete("NODE_FILL_COLOR", "#999999", "layer", layers, "colour") }}
{{ discrete("NODE_TRANSPARENCY", 255, "slice", {"t-1": 130}) }}
</node>
<edge>
<dependency name="arrowColorMatchesEdge" value="true"/>
{{ discrete("EDGE_UNSELECTED_PAINT", "#999999", "sign", signs) }}
{{ discrete("EDGE_TARGET_ARROW_SHAPE", "NONE", "directed", {"yes": "DELTA"}) }}
{{ discrete("EDGE_LINE_TYPE", "SOLID", "kind", {"lagged": "EQUAL_DASH", "self": "EQUAL_DASH"}) }}
{{ discrete("EDGE_TRANSPARENCY", 255, "credible", {"no": 80}) }}
<visualProperty name="EDGE_WIDTH" default="2.0">
  <continuousMapping attributeName="coefficient" attributeType="float">
    <continuousMappingPoint attrValue="-1.0" lesserValue="4.0" equalValue="4.0" greaterValue="4.0"/>
    <continuousMappingPoint attrValue="0.0" lesserValue="0.6" equalValue="0.6" greaterValue="0.6"/>
    <continuousMappingPoint attrValue="1.0" lesserValue="4.0" equalValue="4.0" greaterValue="4.0"/>
  </continuousMapping>
</visualProperty>
</edge>
</visualStyle>
</vizmap>
