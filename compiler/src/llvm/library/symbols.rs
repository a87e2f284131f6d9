//! The C functions of LLVM that Falx may call.
//!
//! When the linker reports an undefined `LLVM…` symbol, add it here. It must exist in every supported version, since a
//! library that lacks one is refused. Only a target's `LLVMInitialize…` functions may be missing.

macro_rules! with_symbols {
    ($then:ident) => {
        $then! {
            LLVMABIAlignmentOfType LLVMABISizeOfType LLVMAddAnalysisPasses LLVMAddAttributeAtIndex
            LLVMAddCallSiteAttribute LLVMAddCase LLVMAddClause LLVMAddDestination LLVMAddFunction LLVMAddGlobal
            LLVMAddGlobalInAddressSpace LLVMAddGlobalMapping LLVMAddIncoming LLVMAddModule LLVMAddModuleFlag
            LLVMAddNamedMetadataOperand LLVMAlignOf LLVMAppendBasicBlockInContext LLVMAppendExistingBasicBlock
            LLVMArrayType LLVMArrayType2 LLVMBFloatTypeInContext LLVMBasicBlockAsValue LLVMBinaryCopyMemoryBuffer
            LLVMBinaryGetType LLVMBlockAddress LLVMBuildAShr LLVMBuildAdd LLVMBuildAddrSpaceCast LLVMBuildAggregateRet
            LLVMBuildAlloca LLVMBuildAnd LLVMBuildArrayAlloca LLVMBuildArrayMalloc LLVMBuildAtomicCmpXchg
            LLVMBuildAtomicRMW LLVMBuildBinOp LLVMBuildBitCast LLVMBuildBr LLVMBuildCall2
            LLVMBuildCallWithOperandBundles LLVMBuildCast LLVMBuildCondBr LLVMBuildExactSDiv LLVMBuildExtractElement
            LLVMBuildExtractValue LLVMBuildFAdd LLVMBuildFCmp LLVMBuildFDiv LLVMBuildFMul LLVMBuildFNeg LLVMBuildFPCast
            LLVMBuildFPExt LLVMBuildFPToSI LLVMBuildFPToUI LLVMBuildFPTrunc LLVMBuildFRem LLVMBuildFSub LLVMBuildFence
            LLVMBuildFree LLVMBuildFreeze LLVMBuildGEP2 LLVMBuildGlobalString LLVMBuildGlobalStringPtr LLVMBuildICmp
            LLVMBuildInBoundsGEP2 LLVMBuildIndirectBr LLVMBuildInsertElement LLVMBuildInsertValue LLVMBuildIntCast
            LLVMBuildIntCast2 LLVMBuildIntToPtr LLVMBuildInvoke2 LLVMBuildIsNotNull LLVMBuildIsNull LLVMBuildLShr
            LLVMBuildLandingPad LLVMBuildLoad2 LLVMBuildMalloc LLVMBuildMemCpy LLVMBuildMemMove LLVMBuildMemSet
            LLVMBuildMul LLVMBuildNSWAdd LLVMBuildNSWMul LLVMBuildNSWNeg LLVMBuildNSWSub LLVMBuildNUWAdd
            LLVMBuildNUWMul LLVMBuildNUWNeg LLVMBuildNUWSub LLVMBuildNeg LLVMBuildNot LLVMBuildOr LLVMBuildPhi
            LLVMBuildPointerCast LLVMBuildPtrDiff2 LLVMBuildPtrToInt LLVMBuildResume LLVMBuildRet LLVMBuildRetVoid
            LLVMBuildSDiv LLVMBuildSExt LLVMBuildSExtOrBitCast LLVMBuildSIToFP LLVMBuildSRem LLVMBuildSelect
            LLVMBuildShl LLVMBuildShuffleVector LLVMBuildStore LLVMBuildStructGEP2 LLVMBuildSub LLVMBuildSwitch
            LLVMBuildTrunc LLVMBuildTruncOrBitCast LLVMBuildUDiv LLVMBuildUIToFP LLVMBuildURem LLVMBuildUnreachable
            LLVMBuildVAArg LLVMBuildXor LLVMBuildZExt LLVMBuildZExtOrBitCast LLVMByteOrder LLVMCallFrameAlignmentOfType
            LLVMCanValueUseFastMathFlags LLVMClearInsertionPosition LLVMCloneModule LLVMConstAdd LLVMConstAddrSpaceCast
            LLVMConstAllOnes LLVMConstArray LLVMConstArray2 LLVMConstBitCast LLVMConstExtractElement LLVMConstGEP2
            LLVMConstInBoundsGEP2 LLVMConstInsertElement LLVMConstInt LLVMConstIntGetSExtValue LLVMConstIntGetZExtValue
            LLVMConstIntOfArbitraryPrecision LLVMConstIntOfStringAndSize LLVMConstIntToPtr LLVMConstNSWAdd
            LLVMConstNSWNeg LLVMConstNSWSub LLVMConstNUWAdd LLVMConstNUWNeg LLVMConstNUWSub LLVMConstNamedStruct
            LLVMConstNeg LLVMConstNot LLVMConstNull LLVMConstPointerCast LLVMConstPointerNull LLVMConstPtrToInt
            LLVMConstReal LLVMConstRealGetDouble LLVMConstRealOfStringAndSize LLVMConstShuffleVector
            LLVMConstStringInContext LLVMConstStringInContext2 LLVMConstStructInContext LLVMConstSub LLVMConstTrunc
            LLVMConstTruncOrBitCast LLVMConstVector LLVMConstXor LLVMConsumeError LLVMContextCreate LLVMContextDispose
            LLVMContextGetDiagnosticHandler LLVMContextSetDiagnosticHandler LLVMContextSetDiscardValueNames
            LLVMCopyStringRepOfTargetData LLVMCountBasicBlocks LLVMCountIncoming LLVMCountParamTypes LLVMCountParams
            LLVMCountStructElementTypes LLVMCreateBinary LLVMCreateBuilderInContext LLVMCreateDIBuilder
            LLVMCreateDIBuilderDisallowUnresolved LLVMCreateEnumAttribute LLVMCreateExecutionEngineForModule
            LLVMCreateInterpreterForModule LLVMCreateJITCompilerForModule LLVMCreateMCJITCompilerForModule
            LLVMCreateMemoryBufferWithContentsOfFile LLVMCreateMemoryBufferWithMemoryRange
            LLVMCreateMemoryBufferWithMemoryRangeCopy LLVMCreateMemoryBufferWithSTDIN LLVMCreateMessage
            LLVMCreateOperandBundle LLVMCreatePassBuilderOptions LLVMCreatePassManager
            LLVMCreateSimpleMCJITMemoryManager LLVMCreateStringAttribute LLVMCreateTargetData
            LLVMCreateTargetDataLayout LLVMCreateTargetMachine LLVMCreateTargetMachineOptions
            LLVMCreateTargetMachineWithOptions LLVMCreateTypeAttribute LLVMDIBuilderCreateCompileUnit
            LLVMDIBuilderCreateDebugLocation LLVMDIBuilderCreateFile LLVMDIBuilderCreateFunction
            LLVMDIBuilderCreateLexicalBlockFile LLVMDIBuilderCreateSubroutineType LLVMDIBuilderFinalize
            LLVMDebugMetadataVersion LLVMDeleteBasicBlock
            LLVMDeleteFunction LLVMDeleteGlobal LLVMDisposeBinary LLVMDisposeBuilder LLVMDisposeDIBuilder
            LLVMDisposeErrorMessage LLVMDisposeExecutionEngine LLVMDisposeMemoryBuffer LLVMDisposeMessage
            LLVMDisposeModule LLVMDisposeOperandBundle LLVMDisposePassBuilderOptions LLVMDisposePassManager
            LLVMDisposeRelocationIterator LLVMDisposeSectionIterator LLVMDisposeSymbolIterator LLVMDisposeTargetData
            LLVMDisposeTargetMachine LLVMDisposeTargetMachineOptions LLVMDoubleTypeInContext LLVMDumpModule
            LLVMDumpValue LLVMElementAtOffset LLVMEnablePrettyStackTrace LLVMFP128TypeInContext LLVMFindFunction
            LLVMFloatTypeInContext LLVMFreeMachineCodeForFunction LLVMFunctionType LLVMGetAlignment
            LLVMGetAllocatedType LLVMGetArrayLength LLVMGetAsString LLVMGetAtomicRMWBinOp LLVMGetAttributeCountAtIndex
            LLVMGetAttributesAtIndex LLVMGetBasicBlockName LLVMGetBasicBlockParent LLVMGetBasicBlockTerminator
            LLVMGetBasicBlocks LLVMGetBitcodeModuleInContext LLVMGetBufferSize LLVMGetBufferStart
            LLVMGetCallSiteAttributeCount LLVMGetCallSiteAttributes LLVMGetCallSiteEnumAttribute
            LLVMGetCallSiteStringAttribute LLVMGetCalledFunctionType LLVMGetCalledValue LLVMGetConstOpcode
            LLVMGetCurrentDebugLocation2 LLVMGetDLLStorageClass LLVMGetDataLayoutStr LLVMGetDefaultTargetTriple
            LLVMGetDiagInfoDescription LLVMGetDiagInfoSeverity LLVMGetElementAsConstant LLVMGetElementType
            LLVMGetEnumAttributeAtIndex LLVMGetEnumAttributeKind LLVMGetEnumAttributeKindForName
            LLVMGetEnumAttributeValue LLVMGetErrorMessage LLVMGetErrorTypeId LLVMGetExact
            LLVMGetExecutionEngineTargetData LLVMGetExecutionEngineTargetMachine LLVMGetFCmpPredicate
            LLVMGetFastMathFlags LLVMGetFirstBasicBlock LLVMGetFirstFunction LLVMGetFirstGlobal LLVMGetFirstInstruction
            LLVMGetFirstParam LLVMGetFirstTarget LLVMGetFirstUse LLVMGetFunctionAddress LLVMGetFunctionCallConv
            LLVMGetGC LLVMGetGEPSourceElementType LLVMGetHostCPUFeatures LLVMGetHostCPUName LLVMGetICmpPredicate
            LLVMGetIncomingBlock LLVMGetIncomingValue LLVMGetIndices LLVMGetInitializer LLVMGetInlineAsm
            LLVMGetInsertBlock LLVMGetInstructionCallConv LLVMGetInstructionOpcode LLVMGetInstructionParent
            LLVMGetIntTypeWidth LLVMGetIntrinsicDeclaration LLVMGetIntrinsicID LLVMGetIsDisjoint LLVMGetLastBasicBlock
            LLVMGetLastEnumAttributeKind LLVMGetLastFunction LLVMGetLastGlobal LLVMGetLastInstruction LLVMGetLastParam
            LLVMGetLinkage LLVMGetMDKindIDInContext LLVMGetMDNodeNumOperands LLVMGetMDNodeOperands LLVMGetMDString
            LLVMGetMetadata LLVMGetModuleContext LLVMGetModuleDebugMetadataVersion LLVMGetModuleFlag
            LLVMGetModuleIdentifier LLVMGetNNeg LLVMGetNSW LLVMGetNUW LLVMGetNamedFunction LLVMGetNamedGlobal
            LLVMGetNamedMetadataNumOperands LLVMGetNamedMetadataOperands LLVMGetNextBasicBlock LLVMGetNextFunction
            LLVMGetNextGlobal LLVMGetNextInstruction LLVMGetNextParam LLVMGetNextTarget LLVMGetNextUse
            LLVMGetNumArgOperands LLVMGetNumIndices LLVMGetNumOperandBundleArgs LLVMGetNumOperandBundles
            LLVMGetNumOperands LLVMGetOperand LLVMGetOperandBundleArgAtIndex LLVMGetOperandBundleAtIndex
            LLVMGetOperandBundleTag LLVMGetOperandUse LLVMGetOrdering LLVMGetParam LLVMGetParamTypes LLVMGetParams
            LLVMGetPersonalityFn LLVMGetPointerAddressSpace LLVMGetPoison LLVMGetPreviousBasicBlock
            LLVMGetPreviousFunction LLVMGetPreviousGlobal LLVMGetPreviousInstruction LLVMGetRelocationOffset
            LLVMGetRelocationSymbol LLVMGetRelocationType LLVMGetRelocationTypeName LLVMGetRelocationValueString
            LLVMGetRelocations LLVMGetReturnType LLVMGetSection LLVMGetSectionAddress LLVMGetSectionContainsSymbol
            LLVMGetSectionContents LLVMGetSectionName LLVMGetSectionSize LLVMGetSourceFileName
            LLVMGetStringAttributeAtIndex LLVMGetStringAttributeKind LLVMGetStringAttributeValue
            LLVMGetStructElementTypes LLVMGetStructName LLVMGetSubprogram LLVMGetSymbolAddress LLVMGetSymbolName
            LLVMGetSymbolSize LLVMGetTailCallKind LLVMGetTarget LLVMGetTargetDescription LLVMGetTargetFromName
            LLVMGetTargetFromTriple LLVMGetTargetMachineCPU LLVMGetTargetMachineFeatureString
            LLVMGetTargetMachineTarget LLVMGetTargetMachineTriple LLVMGetTargetName LLVMGetThreadLocalMode
            LLVMGetTypeAttributeValue LLVMGetTypeByName2 LLVMGetTypeContext LLVMGetTypeKind LLVMGetUndef
            LLVMGetUndefMaskElem LLVMGetUnnamedAddress LLVMGetUsedValue LLVMGetUser LLVMGetValueKind LLVMGetValueName2
            LLVMGetVectorSize LLVMGetVersion LLVMGetVisibility LLVMGetVolatile LLVMGlobalGetValueType
            LLVMGlobalSetMetadata LLVMHalfTypeInContext LLVMHasMetadata LLVMHasPersonalityFn
            LLVMInitializeAMDGPUAsmParser LLVMInitializeAMDGPUAsmPrinter LLVMInitializeAMDGPUTarget
            LLVMInitializeAMDGPUTargetInfo LLVMInitializeAMDGPUTargetMC LLVMInitializeNVPTXAsmPrinter
            LLVMInitializeNVPTXTarget LLVMInitializeNVPTXTargetInfo LLVMInitializeNVPTXTargetMC
            LLVMInitializeX86AsmParser LLVMInitializeX86AsmPrinter LLVMInitializeX86Disassembler
            LLVMInitializeX86Target LLVMInitializeX86TargetInfo LLVMInitializeX86TargetMC LLVMInsertBasicBlockInContext
            LLVMInsertIntoBuilder LLVMInsertIntoBuilderWithName LLVMInstallFatalErrorHandler LLVMInstructionClone
            LLVMInstructionEraseFromParent LLVMInstructionGetDebugLoc LLVMInstructionRemoveFromParent
            LLVMInstructionSetDebugLoc LLVMInt128TypeInContext LLVMInt16TypeInContext LLVMInt1TypeInContext
            LLVMInt32TypeInContext LLVMInt64TypeInContext LLVMInt8TypeInContext LLVMIntPtrTypeForASInContext
            LLVMIntPtrTypeInContext LLVMIntTypeInContext LLVMIntrinsicIsOverloaded LLVMIsABasicBlock
            LLVMIsAConstantArray LLVMIsAConstantDataArray LLVMIsAConstantDataVector LLVMIsAConstantInt
            LLVMIsAConstantVector LLVMIsAFunction LLVMIsAInstruction LLVMIsAMDNode LLVMIsAMDString
            LLVMIsATerminatorInst LLVMIsConditional LLVMIsConstant LLVMIsConstantString LLVMIsDeclaration
            LLVMIsEnumAttribute LLVMIsExternallyInitialized LLVMIsFunctionVarArg LLVMIsGlobalConstant LLVMIsInBounds
            LLVMIsMultithreaded LLVMIsNull LLVMIsOpaqueStruct LLVMIsPackedStruct LLVMIsPoison
            LLVMIsRelocationIteratorAtEnd LLVMIsStringAttribute LLVMIsTailCall LLVMIsThreadLocal LLVMIsTypeAttribute
            LLVMIsUndef LLVMLinkInInterpreter LLVMLinkInMCJIT LLVMLinkModules2 LLVMLoadLibraryPermanently
            LLVMLookupIntrinsicID LLVMMDNodeInContext2 LLVMMDStringInContext2 LLVMMetadataAsValue
            LLVMMetadataReplaceAllUsesWith LLVMMetadataTypeInContext LLVMModuleCreateWithNameInContext
            LLVMMoveBasicBlockAfter LLVMMoveBasicBlockBefore LLVMMoveToContainingSection LLVMMoveToNextRelocation
            LLVMMoveToNextSection LLVMMoveToNextSymbol LLVMNormalizeTargetTriple LLVMObjectFileCopySectionIterator
            LLVMObjectFileCopySymbolIterator LLVMObjectFileIsSectionIteratorAtEnd LLVMObjectFileIsSymbolIteratorAtEnd
            LLVMOffsetOfElement LLVMPPCFP128TypeInContext LLVMParseBitcodeInContext LLVMParseCommandLineOptions
            LLVMParseIRInContext LLVMPassBuilderOptionsSetCallGraphProfile LLVMPassBuilderOptionsSetDebugLogging
            LLVMPassBuilderOptionsSetForgetAllSCEVInLoopUnroll LLVMPassBuilderOptionsSetLicmMssaNoAccForPromotionCap
            LLVMPassBuilderOptionsSetLicmMssaOptCap LLVMPassBuilderOptionsSetLoopInterleaving
            LLVMPassBuilderOptionsSetLoopUnrolling LLVMPassBuilderOptionsSetLoopVectorization
            LLVMPassBuilderOptionsSetMergeFunctions LLVMPassBuilderOptionsSetSLPVectorization
            LLVMPassBuilderOptionsSetVerifyEach LLVMPointerSize LLVMPointerSizeForAS LLVMPointerType
            LLVMPointerTypeInContext LLVMPointerTypeIsOpaque LLVMPositionBuilder LLVMPositionBuilderAtEnd
            LLVMPositionBuilderBefore LLVMPreferredAlignmentOfGlobal LLVMPreferredAlignmentOfType LLVMPrintModuleToFile
            LLVMPrintModuleToString LLVMPrintTypeToString LLVMPrintValueToString LLVMRemoveBasicBlockFromParent
            LLVMRemoveCallSiteEnumAttribute LLVMRemoveCallSiteStringAttribute LLVMRemoveEnumAttributeAtIndex
            LLVMRemoveModule LLVMRemoveStringAttributeAtIndex LLVMReplaceAllUsesWith LLVMResetFatalErrorHandler
            LLVMRunPasses LLVMScalableVectorType LLVMSearchForAddressOfSymbol LLVMSetAlignment LLVMSetCleanup
            LLVMSetCurrentDebugLocation2 LLVMSetDLLStorageClass LLVMSetDataLayout LLVMSetExact
            LLVMSetExternallyInitialized LLVMSetFastMathFlags LLVMSetFunctionCallConv LLVMSetGC LLVMSetGlobalConstant
            LLVMSetInitializer LLVMSetInstrParamAlignment LLVMSetInstructionCallConv LLVMSetIsDisjoint
            LLVMSetIsInBounds LLVMSetLinkage LLVMSetMetadata LLVMSetModuleIdentifier LLVMSetModuleInlineAsm2
            LLVMSetNNeg LLVMSetNSW LLVMSetNUW LLVMSetOperand LLVMSetOrdering LLVMSetParamAlignment LLVMSetPersonalityFn
            LLVMSetSection LLVMSetSourceFileName LLVMSetSubprogram LLVMSetTailCall LLVMSetTailCallKind LLVMSetTarget
            LLVMSetTargetMachineAsmVerbosity LLVMSetThreadLocal LLVMSetThreadLocalMode LLVMSetUnnamedAddress
            LLVMSetValueName2 LLVMSetVisibility LLVMSetVolatile LLVMShutdown LLVMSizeOf LLVMSizeOfTypeInBits
            LLVMStoreSizeOfType LLVMStripModuleDebugInfo LLVMStructCreateNamed LLVMStructGetTypeAtIndex
            LLVMStructSetBody LLVMStructTypeInContext LLVMTargetHasAsmBackend LLVMTargetHasJIT
            LLVMTargetHasTargetMachine LLVMTargetMachineEmitToFile LLVMTargetMachineEmitToMemoryBuffer
            LLVMTargetMachineOptionsSetABI LLVMTargetMachineOptionsSetCPU LLVMTargetMachineOptionsSetCodeGenOptLevel
            LLVMTargetMachineOptionsSetCodeModel LLVMTargetMachineOptionsSetFeatures
            LLVMTargetMachineOptionsSetRelocMode LLVMTemporaryMDNode LLVMTypeIsSized LLVMTypeOf LLVMValueAsBasicBlock
            LLVMValueAsMetadata LLVMValueIsBasicBlock LLVMVectorType LLVMVerifyFunction LLVMVerifyModule
            LLVMViewFunctionCFG LLVMViewFunctionCFGOnly LLVMVoidTypeInContext LLVMWriteBitcodeToFD
            LLVMWriteBitcodeToFile LLVMWriteBitcodeToMemoryBuffer LLVMX86FP80TypeInContext
        }
    };
}
pub(super) use with_symbols;
